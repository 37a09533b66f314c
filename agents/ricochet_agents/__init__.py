"""Agents for ricochet-env: baselines, a network, training, search and evaluation."""
