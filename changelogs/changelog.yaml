---
ancestor: null
releases:
  1.0.0:
    release_date: "2026-12-25"
    changes:
      release_summary: >-
        The first release. It fixes five faults that stall VKS upgrades and explains other stalls, on live Supervisors or
        from saved files, with approved plans, restore and reports.
