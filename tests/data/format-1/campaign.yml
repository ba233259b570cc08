name: q1
target: v1.34
ticket: CHG0012345
state: {supervisor: paris, namespace: platform-ops}
stages:
  - name: all
    select: {labels: env=dev, supervisors: [paris], namespaces: [a], clusters: [a/c, a/d, a/e]}
    waves: [1]
    soak: 24h
    approval: false
    tolerate: 2
    windows:
      - {days: [mon], from: "00:00", to: "06:00", zone: UTC, supervisors: [paris]}
freezes:
  - {from: 2027-03-26, to: 2027-04-02, zone: Europe/Paris}
apart: [example.com/ha-pair]
fixes: [stale_machinesets]
hooks: {on_event: campaign-hook.yml}
