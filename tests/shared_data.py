"""Other people's tables, which lie beside the checkout and never in it."""

import pytest
from support import ROOT

SHARED_DATA = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED_DATA.exists(), reason="../shared is absent")
