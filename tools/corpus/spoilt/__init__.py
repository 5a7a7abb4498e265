"""False reports with a known answer, made by spoiling the examples of true ones."""
