import sys

from locum.system import forge_api
from locum.system.forge_api import Missing as Missing

sys.modules[__name__] = forge_api
