site_name: ricochet-env
site_description: Ricochet Robots as a reinforcement-learning benchmark
theme:
  name: material
  font: false
nav:
  - index.md
  - rules.md
  - Environments:
      - environments/index.md
      - environments/classic.md
      - environments/silver.md
      - environments/barriers.md
      - environments/full.md
      - environments/mini.md
      - environments/goal.md
  - solver.md
  - data.md
  - formats.md
  - Agents:
      - training.md
      - evaluation.md
      - leaderboard.md
      - model-card.md
      - shaping.md
  - table.md
  - play.md
  - pictures.md
  - notebooks.md
  - cli.md
  - api.md
  - code.md
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - tables
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            members_order: source
