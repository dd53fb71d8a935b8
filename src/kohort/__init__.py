"""Find the groups in data.

Names load on first use, so that importing the package, and the command line's help, are quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"
