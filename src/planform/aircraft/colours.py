"""The colours of boxes that are drawn over imagery, in QGIS, in Google Earth and on paper."""

from planform.aircraft.kinds import ROLES

_BRIGHT = ("#2fd8ff", "#7dff9b", "#6f9bff", "#fff04d", "#ff5a5a", "#ff9d2e", "#d68bff", "#ff7ad1", "#b8e62e")
ROLE_COLOURS = dict(zip(ROLES, _BRIGHT, strict=True))
CHANGE_COLOURS = {"arrived": "#58e07c", "left": "#ff7070", "not seen": "#c3c9d2", "stayed": "#2fd8ff"}
OTHER_COLOUR = "#ffffff"
