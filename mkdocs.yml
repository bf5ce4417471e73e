site_name: graftrec
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions: [tables, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            members_order: source
validation:
  anchors: warn
nav:
  - index.md
  - Guide: [example.md, data.md, usage.md, updating.md, auto.md, newcomers.md, serving.md, explorer.md, scale.md, migrating.md]
  - Research: [comparing.md, extending.md, papers.md, models.md, benchmarks.md]
  - Reference: [api.md, model-file.md, architecture.md]
