"""The built-in observers. Each imports its library only if the project has done so."""
