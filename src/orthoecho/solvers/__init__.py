"""Ridge, subset selection and Newton's method, as plain functions of arrays and blocks."""
