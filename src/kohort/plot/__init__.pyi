from .images import overlay as overlay
from .rows import groups as groups
from .selection import choice_of_k as choice_of_k
from .selection import silhouettes as silhouettes
from .trees import dendrogram as dendrogram
