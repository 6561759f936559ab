"""How long your GPU work really takes, for PyTorch, Triton, CuPy and JAX.

- `measure`, `explain` and `fastest` time any callable.
- `do_bench` and `use_in_inductor` put the same method in autotuners.
- `benchmark` and `main` make a script a benchmark program, with flags, files and baselines.
- `region` and `Profile` time parts of a running application.
"""

from ._autotuners import do_bench, use_in_inductor
from ._axes import pow2
from ._benchmarks import Bench, benchmark
from ._calls import explain, fastest, measure
from ._errors import Error, InvalidInput, TimingWarning
from ._native import VERSION
from ._profile import Profile
from ._program import main
from ._regions import region
from ._results import Measurement, ProfileReport, Race, Times
from ._targets import Host

__version__ = VERSION

__all__ = [
    "Bench",
    "Error",
    "Host",
    "InvalidInput",
    "Measurement",
    "Profile",
    "ProfileReport",
    "Race",
    "Times",
    "TimingWarning",
    "benchmark",
    "do_bench",
    "explain",
    "fastest",
    "main",
    "measure",
    "pow2",
    "region",
    "use_in_inductor",
]
