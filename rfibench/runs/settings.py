"""The settings that a run's folder belongs to, and how they are stored."""

from rfibench.files import Document
from rfibench.runs.recipe import Recipe
from rfibench.runs.result import Environment, Epoch
from rfibench.suites.task import Task

SETTINGS = "run.json"
TRAINING = "training.json"


class RunSettings(Document):
    """Everything that a run's predictions depend on, apart from the hardware and the number of seeds.

    The first release recorded neither `sources_sha256` nor `task`.
    """

    model: str
    code_sha256: str | None  # of a user's factory and what it builds
    recipe_name: str
    recipe: Recipe
    data_digest: str
    seed: int
    tune: bool
    init_sha256: str | None = None
    sources_sha256: str | None = None  # of all the code that the factory reaches
    task: Task | None = None  # The digest leaves out the names of the classes.


class Claim(Document):
    """`run.json`, which marks a folder as a run's."""

    settings: RunSettings
    repeats: int


class Training(Document):
    """`training.json`: how one seed's weights came about."""

    seconds: float
    environment: Environment
    history: tuple[Epoch, ...]
    settings: RunSettings | None = None  # a copy, from which a damaged `run.json` is mended
