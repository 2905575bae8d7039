"""An airfield over time: counts by zone and date, parking places, and the page that shows them."""
