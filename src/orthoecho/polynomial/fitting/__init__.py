"""From rows to a polynomial: the methods, and the choice among them."""
