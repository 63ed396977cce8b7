"""FRiS-Tax: clusters around pillars, which are rows chosen by rival similarity."""
