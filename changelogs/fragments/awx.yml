---
breaking_changes:
  - The surveys' answers are now named ``vks_survey_*``, and can no longer loosen the inventory. Run ``awx/setup.yml`` again, and rename the variables
    in API calls and schedules that answer a survey, such as ``vks_clusters`` to ``vks_survey_clusters``. For all clusters, answer ``*/*``.
  - A ticket that arrives as a number stops a real run, since YAML may have changed it. Put it in quotes.
  - The roles ``report`` and ``cluster_upgrade`` fail, and the latter changes, only the hosts concerned. If later tasks of your own play must not run on
    any host then, set ``any_errors_fatal``.
  - A sliced AWX job refuses to upgrade, and applies fixes only under a plan and with ``vks_serial=100%``. Set those templates' job slicing to 1.
  - "``--tags`` and ``--start-at-task`` are refused in the collection's playbooks. Use ``vks_checks``."
minor_changes:
  - The AWX set-up takes ``vks_awx_scm_branch``, ``vks_awx_scm_credential``, ``vks_awx_slices`` and ``vks_awx_approval_hours``, works under ``--check``
    and in a second organization, and keeps what it is not given. The image pins ansible-core 2.18.
  - Scans, nightly runs and plans can be sliced in AWX, and one approval covers all slices.
  - A real run prints its id before its first write, and a restore with a wrong id lists the known ones.
  - Under AWX, the summary names templates and survey questions.
bugfixes:
  - The AWX set-up finishes, and mends workflows that an earlier run left half built.
  - The nightly baseline and the plan's artifact survive in AWX on ansible-core 2.19 and later.
  - A host with a space in its name is fixed.
