from .analysis.metrics import evaluate as evaluate
from .analysis.metrics import pautomac_score as pautomac_score
from .analysis.metrics import spice_score as spice_score
from .automata.conversions import convert as convert
from .automata.generators import random_dpfa as random_dpfa
from .automata.generators import random_hmm as random_hmm
from .automata.generators import random_pfa as random_pfa
from .automata.wfa import WFA as WFA
from .data.alphabet import END as END
from .data.alphabet import UNKNOWN as UNKNOWN
from .data.alphabet import Alphabet as Alphabet
from .data.corpus import Corpus as Corpus
from .data.examples import example_tickets as example_tickets
from .formats.sequences import read_sequences as read_sequences
from .formats.spice import read_solution as read_solution
from .formats.spice import read_targets as read_targets
from .models.em import EMModel as EMModel
from .models.ngram import NGramModel as NGramModel
from .models.sequence import SequenceModel as SequenceModel
from .models.spectral import SpectralModel as SpectralModel
from .models.storage import load as load
from .models.storage import save as save
from .models.window import WindowModel as WindowModel
from .runtime.errors import InputError as InputError
from .runtime.errors import LimitError as LimitError
from .runtime.errors import ModelFileError as ModelFileError

__version__: str
