from . import algebra as algebra
from . import gramians as gramians
from . import minimisation as minimisation
from . import norms as norms
from . import paths as paths
from . import semirings as semirings
from . import sums as sums
from . import walks as walks
