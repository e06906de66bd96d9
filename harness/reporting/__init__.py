"""A report as data, and its renderers. It knows no benchmark and no paper."""
