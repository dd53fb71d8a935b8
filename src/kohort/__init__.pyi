from . import plot as plot
from .estimators.kmeans import KMeans as KMeans
from .io.models import load as load
from .io.models import save as save
from .preparation import Preparation as Preparation

__all__: list[str]
__version__: str
