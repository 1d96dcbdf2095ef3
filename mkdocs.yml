site_name: clinbayes
site_description: Bayesian analyses for clinical research
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/hooks.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # it would come from another host
  palette: {primary: blue grey, accent: blue}
  features: [navigation.tabs, navigation.footer, search.highlight]
extra: {generator: false}
extra_css: [manual.css]
extra_javascript: [manual.js]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search:
      separator: '[\s\-.,:=()\[\]"/]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            extensions: [docs/docstrings.py]
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 100
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start:
      - Overview: README.md
      - Coming from R: from_r.md
      - Data files: files.md
      - Reports: reports.md
      - Priors: priors.md
      - Changelog: CHANGELOG.md
  - Analyse a trial:
      - From its patients: patients.md
      - From counts, means or a ratio: trial.md
      - An ordered outcome: ordinal.md
      - Vaccine efficacy: vaccine.md
  - Design a trial:
      - From start to finish: planning.md
      - Sample size: size.md
      - Interim looks: sequential.md
      - An interim analysis: interim.md
      - Several arms: multiarm.md
      - Running a CRM trial: crm.md
      - Designing a CRM trial: crm_design.md
      - Dose finding by BOIN: boin.md
  - Combine studies:
      - Meta-analysis: meta.md
      - Files for a meta-analysis: meta_data.md
      - Publication bias: publication_bias.md
      - Network meta-analysis: network.md
      - Historical controls: borrow.md
  - Rates and tests:
      - One proportion: proportion.md
      - Hospitals, sites and baskets: rates.md
      - Growth curves: growth.md
      - A test result: diagnose.md
      - Prevalence: prevalence.md
  - Your own model:
      - Tutorial: tutorial.md
      - Any model: analyse.md
      - Engines: engines.md
      - Bayes factors and decisions: evidence.md
      - Comparing models: comparison.md
      - Graphical models: graphs.md
      - The two courses: lectures.md
  - About:
      - Validation: validation.md
      - Performance: performance.md
      - Architecture: ARCHITECTURE.md
  - API:
      - Overview: api.md
