---
# For preflight.yml, collect.yml and remediate.yml --check. It may not read Secrets.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: vks-remediation

  - apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: reader
      namespace: vks-remediation

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: vks-remediation-read
    rules:
      - apiGroups: [""]
        resources: [configmaps, events, namespaces, nodes, persistentvolumeclaims, resourcequotas, services]
        verbs: [get, list]
      - apiGroups: [apps]
        resources: [deployments]
        verbs: [get, list]
      - apiGroups: [cluster.x-k8s.io]
        resources: [clusterclasses, clusters, machinedeployments, machinedrainrules, machinehealthchecks, machines, machinesets]
        verbs: [get, list]
      - apiGroups: [controlplane.cluster.x-k8s.io]
        resources: [kubeadmcontrolplanes]
        verbs: [get, list]
      - apiGroups: [bootstrap.cluster.x-k8s.io]
        resources: [kubeadmconfigs, kubeadmconfigtemplates]
        verbs: [get, list]
      - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
        resources: [providerserviceaccounts, vsphereclusters, vspheremachines, vspheremachinetemplates]
        verbs: [get, list]
      - apiGroups: [infrastructure.cluster.vmware.com]
        resources: [wcpmachinetemplates]
        verbs: [get, list]
      - apiGroups: [vmoperator.vmware.com]
        resources: [virtualmachineclassbindings, virtualmachineclasses, virtualmachines, virtualmachineservices, virtualmachinesetresourcepolicies]
        verbs: [get, list]
      - apiGroups: [addons.kubernetes.vmware.com]
        resources: [addonconfigdefinitions, addonconfigs, addoninstalls, addonreleases, clusteraddons]
        verbs: [get, list]
      - apiGroups: [kubernetes.vmware.com]
        resources: [kubernetesreleases]
        verbs: [get, list]
      - apiGroups: [run.tanzu.vmware.com]
        resources: [clusterbootstraps, osimages, tanzukubernetesclusters, tanzukubernetesreleases]
        verbs: [get, list]
      - apiGroups: [cns.vmware.com]
        resources: [storagepolicyquotas]
        verbs: [get, list]
      - apiGroups: [packaging.carvel.dev]
        resources: [packageinstalls]
        verbs: [get, list]
      - apiGroups: [netoperator.vmware.com]
        resources: [ippools, networkinterfaces, networks, vspheredistributednetworks]
        verbs: [get, list]
      - apiGroups: [vmware.com]
        resources: [virtualnetworkinterfaces, virtualnetworks]
        verbs: [get, list]
      - apiGroups: [nsx.vmware.com]
        resources: [namespacenetworkinfos]
        verbs: [get, list]
      - apiGroups: [crd.nsx.vmware.com]
        resources: [networkinfos, subnetports, subnets, subnetsets]
        verbs: [get, list]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: vks-remediation-reader
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: vks-remediation-read
    subjects:
      - kind: ServiceAccount
        name: reader
        namespace: vks-remediation
