from .labelling import label as label
from .loader import LabelLoader as LabelLoader
from .minari_export import export_minari as export_minari
from .reading import iter_labelled as iter_labelled, read_labels as read_labels
from .suites import (
    POOLS as POOLS,
    SUITES as SUITES,
    VALIDATION_SUITES as VALIDATION_SUITES,
    load_suite as load_suite,
    move_limits as move_limits,
    take_puzzles as take_puzzles,
)
