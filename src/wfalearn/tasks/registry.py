"""Every task. A new one is a folder, and a name in this list."""

from wfalearn.tasks.control.task import CONTROL
from wfalearn.tasks.labels.task import CLASSIFY, REGRESS
from wfalearn.tasks.parsing.task import PARSE
from wfalearn.tasks.sequences.task import MODEL
from wfalearn.tasks.tagging.task import TAG
from wfalearn.tasks.transduction.task import TRANSDUCE
from wfalearn.tasks.trees.task import TREES

TASKS = {
    task.name: task for task in (MODEL, CLASSIFY, REGRESS, TAG, TRANSDUCE, CONTROL, PARSE, TREES)
}
