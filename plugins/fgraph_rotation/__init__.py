"""Centres of rotational symmetry in photos. Start with `detect`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
