# The working directory holds no code, so a package of yours named assets or pipelines cannot shadow pmdc's.
load_from:
  - python_module:
      module_name: pipelines.definitions
      attribute: definitions
      location_name: pmdc
      working_directory: dagster_home
