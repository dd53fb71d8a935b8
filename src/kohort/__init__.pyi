from . import plot as plot
from . import scores as scores
from .compression import Quantization as Quantization
from .compression import quantize as quantize
from .estimators.agglomerative import AgglomerativeClustering as AgglomerativeClustering
from .estimators.divisive import DivisiveClustering as DivisiveClustering
from .estimators.fuzzy import FuzzyCMeans as FuzzyCMeans
from .estimators.fuzzy import KernelFuzzyCMeans as KernelFuzzyCMeans
from .estimators.isodata import ISODATA as ISODATA
from .estimators.kernel_kmeans import KernelKMeans as KernelKMeans
from .estimators.kmeans import KMeans as KMeans
from .estimators.kmedoids import KMedoids as KMedoids
from .estimators.linkage import cut_tree as cut_tree
from .estimators.linkage import linkage as linkage
from .estimators.lvq import LVQ as LVQ
from .estimators.minibatch import MiniBatchKMeans as MiniBatchKMeans
from .estimators.mixture import GaussianMixture as GaussianMixture
from .estimators.sammon import SammonMapping as SammonMapping
from .estimators.som import SelfOrganizingMap as SelfOrganizingMap
from .estimators.vector_quantizer import VectorQuantizer as VectorQuantizer
from .explanation.groups import explain as explain
from .explanation.resampling import stability as stability
from .io.models import load as load
from .io.models import save as save
from .io.newick import to_newick as to_newick
from .preparation import Preparation as Preparation
from .segmentation import Segmentation as Segmentation
from .segmentation import segment as segment
from .selection import ChoiceOfK as ChoiceOfK
from .selection import choose_k as choose_k

__all__: list[str]
__version__: str
