---
minor_changes:
  - On Linux the playbooks scan in a fork of the controller, which spares each Supervisor the start of a module.
bugfixes:
  - "``upgrade.yml`` removes the temporary files that hold a client key from a kubeconfig's exec plugin."
  - A fix no longer stops halfway because it read two lists while a controller was replacing a template.
