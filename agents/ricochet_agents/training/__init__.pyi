from .books import BreachError as BreachError
from .curves import load_curves as load_curves, plot_curves as plot_curves
from .losses import imitation_loss as imitation_loss, what_if_loss as what_if_loss
from .run import Run as Run
from .settings import RunSettings as RunSettings, setting as setting
from .torch_run import TorchRun as TorchRun, TorchSettings as TorchSettings
