"""All that runs offline: reading exports, fitting, evaluating, and answering whole files."""
