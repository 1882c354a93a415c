"""The work behind the public API, with a package for each feature. It joins the pure rules to the database."""
