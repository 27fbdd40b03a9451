site_name: orthoecho
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            inherited_members: true
nav:
  - Which model: index.md
  - Tables: tables.md
  - Time series: time-series.md
  - Dynamic systems: systems.md
  - Physical reservoirs: physical-reservoirs.md
  - ECG: ecg.md
  - Export to C: export.md
  - Command line: command-line.md
  - From a file to rows: files.md
  - API: api.md
  - Methods: methods.md
  - The model file: model-file.md
  - Limits: limits.md
  - Benchmarks: benchmarks.md
  - Architecture: architecture.md
