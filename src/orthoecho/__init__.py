"""Learning without backpropagation: delay reservoirs and orthogonal polynomial networks.

The names in ``__init__.pyi`` are imported on first use, so ``import orthoecho`` itself is instant.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
