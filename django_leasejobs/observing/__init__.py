"""The built-in middleware. None imports its library unless the project has done so."""
