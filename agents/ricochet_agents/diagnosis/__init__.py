"""Holding a learner against the true values: a critic's errors by distance, and a policy's return."""

from ricochet_agents.diagnosis.critics import TrueValues, diagnose
from ricochet_agents.diagnosis.policies import PolicyReturn, policy_return
from ricochet_agents.diagnosis.report import Diagnosis, load_diagnosis

__all__ = ["Diagnosis", "PolicyReturn", "TrueValues", "diagnose", "load_diagnosis", "policy_return"]
