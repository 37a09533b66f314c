"""The design `routes`, that of `pretrained`: it learns the costs for layers of shortest paths."""
