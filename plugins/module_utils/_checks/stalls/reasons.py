# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a message or reason says about the cause, and what to do about that. The first that fits counts."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..._facts import stages
from ..._facts.stages import KEEP_THE_NODE, ON_THE_NODE, RolloutStage

STALLED = "stalled_rollout"


@dataclass(frozen=True)
class Reason:
    # Searched for, in any case, in "Type=Status Reason: message".
    pattern: str
    # Empty: at any stage.
    at: tuple[RolloutStage, ...]
    cause: str
    advice: tuple[str, ...]
    check: str | None

    def fits(self, stage: RolloutStage, text: str) -> bool:
        return (not self.at or stage in self.at) and bool(re.search(self.pattern, text, re.IGNORECASE | re.DOTALL))


REASONS: list[Reason] = []


def _reason(
    pattern: str, at: RolloutStage | tuple[RolloutStage, ...], cause: str, *advice: str, check: str | None = None
) -> Reason:
    REASONS.append(Reason(pattern, at if isinstance(at, tuple) else (at,), cause, advice, check))
    return REASONS[-1]


_ANYWHERE: tuple[RolloutStage, ...] = ()
_PLANNING = (stages.CLASS, stages.TOPOLOGY, stages.UPGRADE_HOOK, stages.IN_PLACE)
_BUILDING = (stages.TOPOLOGY, stages.MACHINE, stages.VM, stages.ADDRESS)
_AS_ROOT = "as root on a Supervisor control plane VM"
_UNREACHABLE = (
    r"connection refused|no route to host|i/o timeout|deadline exceeded"
    r"|no such host|no endpoints available|timeout exceeded|connection reset|\bEOF\b"
)
_EXTENSION = r"runtime.extension|extension ?handler|DiscoverVariables|VariableDiscovery|GeneratePatches|ExtensionConfig"
_PULL = r"ImagePull|ErrImage|pull(ing)? image|Fetching image|imgpkg|MANIFEST_UNKNOWN"

# The service, the class and the topology
_reason(
    rf"(?=.*x509)(?=.*({_EXTENSION}))",
    _ANYWHERE,
    "VKS's runtime extension serves a certificate that is outdated or not trusted",
    f"Restart it, {_AS_ROOT}: kubectl rollout restart deployment runtime-extension-controller-manager -n {{service_namespace}}",
    "Then restart capi-controller-manager and vmware-system-tkg-webhook there. If the error stays, delete the extension's "
    "certificate Secret, so that it is issued again, and restart once more. VKS 3.5.1 fixes the cause.",
    check="certificates",
)
_reason(
    rf"(?=.*({_UNREACHABLE}))(?=.*({_EXTENSION}))",
    _ANYWHERE,
    "the runtime extension does not answer",
    "Look at the pods of runtime-extension-controller-manager, and at their log: kubectl get pods -n {service_namespace}",
    f"If they run, restart that Deployment, {_AS_ROOT}.",
)
_reason(
    r"ClusterClass.{0,200}not found|ClusterClassNotFound",
    _PLANNING,
    "its ClusterClass does not exist",
    "List the classes that there are, and set the Cluster's class and its namespace to one of them: kubectl get clusterclasses -A",
)
_reason(
    r"variable.{0,200}(not defined|undefined|required|invalid)|(required|invalid).{0,60}variable",
    _PLANNING,
    "the Cluster's variables do not fit its class",
    "Correct the variable that the message names: kubectl edit -n {namespace} clusters.cluster.x-k8s.io {cluster}",
    "If all variables count as undefined, the class itself is not reconciled: read its conditions.",
)

# The drain
_reason(
    r"more than one PodDisruptionBudget",
    stages.DRAIN,
    "more than one PodDisruptionBudget selects a pod, which can then never be evicted",
    "In the guest, change or delete one of them, so that a single PodDisruptionBudget selects that pod: kubectl get pdb -A",
    KEEP_THE_NODE,
)
_reason(
    r"disruption ?budget",
    stages.DRAIN,
    "a PodDisruptionBudget allows no eviction",
    "In the guest, let that PodDisruptionBudget allow an eviction: make its unready pods ready, add a replica on another node, or relax it for the "
    "upgrade (kubectl get pdb -A). The drain then goes on by itself.",
    KEEP_THE_NODE,
)
_reason(
    r"deletionTimestamp set|Pods not terminating",
    stages.DRAIN,
    "a pod has been deleted, and does not terminate",
    "In the guest, look at that pod's finalizers, grace period and events, and at the kubelet's log on {node}. If it "
    "cannot be removed, open a case with the vendor's support.",
    KEEP_THE_NODE,
)
_reason(
    r"waiting for completion",
    stages.DRAIN,
    "the drain waits for a pod to run to its end",
    "The label cluster.x-k8s.io/drain: wait-completed, or a MachineDrainRule, asks for that. Let the pod finish, or have its owner end it.",
    KEEP_THE_NODE,
)

# Admission, wherever it strikes
_reason(
    r"quota",
    (*_BUILDING, stages.BOOTSTRAP),
    "a quota has no room for the extra node",
    "Raise the namespace's limit in vCenter by at least one node with its disks, or free as much: "
    "kubectl describe -n {namespace} resourcequotas,storagepolicyquotas",
    check="quota_or_placement",
)
_reason(
    r"failed calling webhook|conversion webhook.{0,200}failed",
    (stages.DRAIN, stages.ADDONS, stages.CNI, stages.ETCD, stages.NODE),
    "an admission webhook in the guest does not answer",
    "In the guest, bring that webhook's pods back. If they cannot run, save its configuration, remove it for the upgrade "
    "and put it back: kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations",
)
_reason(
    r"denied (the )?request|violates PodSecurity",
    (stages.DRAIN, stages.ADDONS, stages.CNI, stages.ETCD, stages.NODE),
    "an admission webhook or policy in the guest refuses the request",
    "In the guest, exempt the system namespaces and what the message names from that policy, or lift it for the upgrade.",
)
_reason(
    r"failed calling webhook|conversion webhook.{0,200}failed",
    _ANYWHERE,
    "a webhook on the Supervisor does not answer, or its certificate is not trusted",
    f"Look at the pods behind the Service in the message. For a certificate error, restart their Deployment, {_AS_ROOT}.",
)

# The VM
_MISSING = r"not ?found|does not exist|no such|missing|not (be )?(associated|bound|assigned|ready|available|resolve)|unable to (find|resolve)|could not"
_CLASS = r"VirtualMachineClass|VM ?class|spec\.className"
_IMAGE = r"VirtualMachineImage|OSImage|ContentSource|content ?library|spec\.image|\bVM ?image|ImageCache"
_reason(
    r"immutable|may not be changed|updates to .{0,80} are not allowed",
    (*_BUILDING, stages.BOOTSTRAP),
    "the Supervisor refuses to change a field that is immutable",
    "If you have just changed that setting in the Cluster or its class, take the change back. If you have not, "
    "the controller and the webhook disagree: send the message to the vendor's support.",
)
_reason(
    rf"VirtualMachineClassReady=False|({_CLASS}).{{0,120}}({_MISSING})|({_MISSING}).{{0,60}}({_CLASS})",
    _BUILDING,
    "its VM class is not available in the namespace",
    "In vCenter, add that VM class to the namespace, or set the Cluster to one that it has: kubectl get virtualmachineclasses -n {namespace}",
    check="vm_class_or_image",
)
_reason(
    rf"(multiple|more than one|duplicate).{{0,60}}image|({_IMAGE}).{{0,60}}(multiple|more than one)",
    _BUILDING,
    "more than one image fits the node's version",
    "In vCenter, leave the image in only one of the content libraries that the namespace and the Supervisor use.",
    check="vm_class_or_image",
)
_reason(
    rf"{_IMAGE}|image.{{0,80}}({_MISSING})|resolve (T?KR|TanzuKubernetesRelease)",
    _BUILDING,
    "its node image is not available",
    "See whether the Supervisor has the image: kubectl get clustervirtualmachineimages; kubectl get virtualmachineimages -n {namespace}",
    "In vCenter, see that the content library is assigned and holds it, and sync the library or upload the image again. "
    "Unlinking a shared local library from one namespace can empty it for all.",
    check="vm_class_or_image",
)
_reason(
    r"nameservers",
    _BUILDING,
    "VM Operator has no usable nameservers",
    "Run remediate.yml with vks_nameservers set to the workload network's DNS servers, and set them in vCenter too.",
)
_reason(
    r"insufficient (disk|storage|free) ?space|not enough (disk )?space|NoDiskSpace|no (compatible |suitable )?datastore",
    _BUILDING,
    "no datastore of its storage policy has room",
    "In vCenter, free or add space on the datastores that the storage policy selects, and see that every host reaches them.",
    check="quota_or_placement",
)
_reason(
    r"VirtualMachineStorageReady=False|storage ?(class|polic)|persistentvolumeclaim|\bPVC\b|ProvisioningFailed|volume.{0,80}(attach|bound)",
    _BUILDING,
    "its storage policy or a volume is not usable",
    "See that the namespace has the storage policy, that the policy suits a node's disk, and why a claim is not bound or attached: "
    "kubectl describe -n {namespace} persistentvolumeclaims",
    "For a disk that does not attach, read the CSI controller's log in vmware-system-csi, and the failed task in vCenter.",
    check="quota_or_placement",
)
_reason(
    r"insufficient|not enough|(does not|doesn't) have (sufficient|enough)|admission (check|control)|reservation|failover level",
    (stages.VM, stages.ADDRESS),
    "the hosts or the resource pool do not have enough capacity for it",
    "In vCenter, free or add CPU and memory, or raise the namespace's limits. Otherwise give the nodes a smaller VM class, or one without reservations.",
    check="quota_or_placement",
)
_reason(
    r"PlacementReady=False|no (valid |compatible )?(host|placement)|placement|\bDRS\b|\bzones?\b.{0,60}(not|no )",
    _BUILDING,
    "no host or zone can take it",
    "In vCenter, see that DRS is on, that the zone's hosts are connected and out of maintenance, and that they have room "
    "and the devices for this VM class.",
    check="quota_or_placement",
)
_reason(
    r"NotAuthenticated|incorrect user name or password|login fail|cannot complete login|NoPermission"
    r"|permission to perform|vCenter.{0,80}(unreachable|refused|timeout)",
    (stages.INFRASTRUCTURE, stages.VM, stages.ADDRESS, stages.VOLUMES, stages.REMOVAL),
    "the Supervisor cannot use vCenter",
    "See in vCenter that its services run, and that the Supervisor's service account is not locked, expired or short of a privilege.",
)
_reason(
    r"encrypt|key provider|\bKMS\b|\bvTPM\b",
    stages.VM,
    "its encryption key is not available",
    "In vCenter, see that the key provider is there and that the hosts can reach it.",
)

_reason(
    r"power.{0,40}fail|fail.{0,40}power|PowerStateSynced=False.{0,60}(error|fail)|host hardware",
    stages.VM,
    "vCenter does not power it on",
    "vCenter's answer is quoted first. If the VM needs more than a host has, give the nodes a smaller VM class, or add larger hosts.",
    "For anything else, open the failed power-on task in vCenter.",
    check="quota_or_placement",
)
_reason(
    r"deploy error|\bOVF\b|virtual disk|library item",
    stages.VM,
    "vCenter cannot deploy its image",
    "Open the failed deployment task in vCenter. If the image is damaged or incomplete, delete it from the content library, and sync or upload it again.",
    check="vm_class_or_image",
)

# Networks
_reason(
    r"CannotAllocIP|exhaust|no (free|available|more) (ip|address)|(allocate|allocation).{0,40}\b(ip|address)|pool.{0,20}full|free ip",
    (stages.INFRASTRUCTURE, stages.VM, stages.ADDRESS),
    "its network has no address left",
    "Free an address, or add a range in vCenter: to the workload network for a node, and to the ingress range or the load "
    "balancer's pool for an endpoint. For a node, the finding of ip_capacity names quicker remedies.",
)
_reason(
    r"WaitingForLoadBalancerIP|LoadBalancerReady=False|SyncLoadBalancerFailed",
    stages.INFRASTRUCTURE,
    "its load balancer has no address",
    "The events of its Service say why: kubectl describe -n {namespace} virtualmachineservices,services",
    "In NSX, Avi or HAProxy, see that the controller is reachable and trusted, and that its pool of virtual IPs and its capacity are not used up.",
)
_reason(
    r"NetworkReady=False|ClusterNetworkProvision|(Interface|SubnetPort).{0,100}(Ready=False|not ready|Failure=True)",
    (stages.INFRASTRUCTURE, stages.VM, stages.ADDRESS),
    "its network or network interface is not realised",
    "See first that the network's address pool or range is not exhausted, also by interfaces whose VMs are gone: kubectl describe ippools; "
    "kubectl get -n {namespace} networkinterfaces,virtualnetworkinterfaces,subnetports",
    "Then look for an alarm or a failed realisation in NSX or vCenter, "
    "and read the log of the network's controller in vmware-system-nsx or vmware-system-netop.",
)
_reason(
    r"GuestCustomization=False|GuestBootstrap=False",
    (stages.VM, stages.ADDRESS, stages.NODE),
    "the customisation of its guest system has not succeeded",
    "Open the VM's console in vCenter, and read /var/log/cloud-init-output.log and /var/log/vmware-imc/toolsDeployPkg.log.",
)
_reason(
    r"ToolsNotRunning",
    stages.ADDRESS,
    "VMware Tools does not run in it, so its system has probably not booted",
    "Open the VM's console in vCenter. If the image is damaged, sync the content library again.",
)

# etcd and the control plane
_reason(
    r"member.{0,100}(does not have a corresponding|without a) (machine|node)|members do not match|composed by",
    stages.ETCD,
    "etcd's members are not the same as the control plane's Machines",
    f"{ON_THE_NODE}, on a healthy control plane node, and compare etcdctl member list with the Machines.",
    "Take an etcd snapshot. Then remove a member whose node no longer exists with etcdctl member remove, "
    "and no other: removing a live one can cost the quorum.",
)
_reason(
    r"NOSPACE|database space exceeded|reports alarms",
    stages.ETCD,
    "etcd has raised an alarm, and takes no writes",
    "On a control plane node, run etcdctl alarm list. For NOSPACE, compact and defragment each member in turn, then run etcdctl alarm disarm.",
)
_reason(
    r"RemediationFailed|CannotBeRemediated|learner|(doesn't|does not) have an etcd member|Missing etcd member"
    r"|Etcd(Pod|Member)Healthy=False.{0,10}(PodMissing|DoesNotExist)",
    (stages.ETCD, stages.NODE, stages.CNI),
    "that node has not joined etcd, or has lost its member",
    f"{ON_THE_NODE}, and read kubeadm's join error in /var/log/cloud-init-output.log. The usual causes are ports 2379 and 2380 "
    "being blocked between the nodes, a slow disk or wrong clock, and a dead member that etcdctl member list still shows.",
    "Delete no Machine before you have compared etcd's members with the Machines. One whose member has been removed may then be deleted, "
    "if the others are healthy.",
    check="control_plane_health",
)
_reason(
    r"(APIServer|ControllerManager|Scheduler|Etcd)PodHealthy=False|CrashLoopBackOff",
    stages.ETCD,
    "a control plane pod does not run",
    f"{ON_THE_NODE}, and read that pod's log: crictl ps -a; crictl logs ID. After an upgrade, look for a flag, feature gate "
    "or admission plugin that this version has dropped, and remove it from the Cluster.",
    "Delete no control plane Machine meanwhile.",
)
_reason(
    r"certificate has expired|certificate.{0,30}not yet valid",
    _ANYWHERE,
    "a certificate has expired, or a clock is wrong",
    "Check the clocks first. On each control plane node, kubeadm certs check-expiration shows what has expired, and kubeadm "
    "certs renew all renews it; restart the control plane's pods afterwards.",
    "If the message names a Service on the Supervisor, restart the Deployment behind it instead.",
    check="certificates",
)
_reason(
    _PULL,
    (stages.ADDONS, stages.CNI, stages.ETCD, stages.NODE),
    "an image cannot be pulled",
    "See that the nodes can resolve, reach and trust the registry in the message, through any proxy, and that it has the image.",
    "In the guest, the pod's events have the whole error: kubectl get events -A --field-selector type=Warning",
)
_reason(
    r"x509|tls: ",
    _ANYWHERE,
    "a certificate is not trusted",
    "See whose certificate the message is about. If it is the guest's, see what the check lost_ca says; otherwise renew it, "
    "or add its authority to those that the caller trusts.",
    "In the topology, it is most often VKS's runtime extension: restart runtime-extension-controller-manager in the svc-tkg namespace.",
    check="certificates",
)

# The node
_reason(
    r"TooManyUnhealthy|Remediation is not allowed",
    (stages.CNI, stages.NODE, stages.MACHINE),
    "so many nodes are unhealthy that the health check replaces none",
    "Find what those nodes have in common, such as their network, before you replace any: kubectl get machines -n {namespace}",
    "Once you know, repair them, or raise the limit on unhealthy nodes in the Cluster's health check so that remediation goes on.",
)
_reason(
    r"Kubelet stopped posting|NodeStatusUnknown|Ready is Unknown",
    stages.CNI,
    "its kubelet has stopped reporting",
    f"See in vCenter that the VM runs and has its network. {ON_THE_NODE}, and read journalctl -u kubelet.",
)
_reason(
    r"\bcni\b|NetworkPluginNotReady|NetworkUnavailable", stages.CNI, "its CNI does not start", *stages.WEBHOOKS_AND_CNI
)
_reason(
    r"(Disk|Memory|PID)Pressure",
    stages.CNI,
    "it is short of disk, memory or process ids",
    "In the guest, kubectl describe node {node} says which. Free that on the node, or give the pool a larger VM class or a containerd volume.",
)
_reason(
    r"NodeNotFound|NodeDeleted",
    (stages.CNI, stages.NODE),
    "its node has been deleted from the guest",
    "If it is a worker, have it replaced: kubectl annotate -n {namespace} machines.cluster.x-k8s.io {name} cluster.x-k8s.io/remediate-machine=",
    "For a control plane node, restart its kubelet, which registers it again.",
)

# Hooks, removal and add-ons
_reason(
    r"kcp-cleanup",
    stages.DELETION_HOOK,
    "the control plane has not removed its etcd member",
    "The control plane does that itself once etcd answers, and after all other hooks. "
    "Read the log of capi-kubeadm-control-plane-controller-manager in the svc-tkg namespace, and check etcd's health.",
    "Do not remove the annotation: a dead member would stay in etcd.",
)
_reason(
    r"before-upgrade\.hook",
    stages.UPGRADE_HOOK,
    "an annotation on the Cluster holds it back",
    "Ask whoever set the annotation in the message to remove it once their work is done.",
)
_reason(
    r"daemonset",
    stages.ADDONS,
    "one of its DaemonSets does not finish rolling",
    "In the guest, compare the DaemonSet's desired and up-to-date pods: kubectl get daemonsets -A. With the strategy OnDelete, "
    "delete its old pods one at a time. Otherwise the events of its pods say why they cannot be pulled or scheduled.",
)
_reason(
    r"packaging\.carvel\.dev.{0,100}(unable to handle|unavailable)|kapp-controller",
    stages.ADDONS,
    "kapp-controller does not run in the guest",
    "In the guest, see why it has no pod, which is often a webhook or policy that refuses it: kubectl get pods,events -n tkg-system",
)

# What says least comes last.
_reason(
    r"Template.{0,200}not found|TemplateCloningFailed|failed to retrieve.{0,60}Template",
    (stages.TOPOLOGY, stages.MACHINE),
    "a template that it refers to is missing or cannot be used",
    "If the message says that it is not found, create it again under that name, from a backup or a sibling's. Otherwise correct what the message objects to.",
)
_reason(
    r"secret.{0,120}not found|DataSecretGenerationFailed",
    (stages.BOOTSTRAP, stages.TOPOLOGY, stages.MACHINE, stages.VM),
    "a Secret that it needs is missing or cannot be used",
    "Create the Secret that the message names in {namespace}, or correct the Cluster's reference to it. "
    "For one of the cluster's own key Secrets, see the check lost_ca.",
)
_reason(
    r"denied (the )?request|is invalid|Forbidden|FieldValue|Invalid value",
    (*_BUILDING, stages.BOOTSTRAP, stages.REMOVAL),
    "the Supervisor refuses an object that is made for it",
    "Correct the setting that the message names, in the Cluster or in its class: kubectl edit -n {namespace} clusters.cluster.x-k8s.io {cluster}",
    "The controller retries by itself.",
)
_reason(
    r"version skew",
    stages.MACHINE,
    "the pool's version does not fit the control plane's",
    "The control plane has to be at the pool's version first. Give the pool its old version back, or let the control plane's upgrade start.",
)
_reason(
    rf"{_UNREACHABLE}|ConnectionDown|connection to the workload cluster is down",
    (stages.TOPOLOGY, stages.MACHINE, stages.BOOTSTRAP, stages.DRAIN),
    "the controller cannot reach the address in the message, or the guest's API server",
    *stages.API.advice,
)

# These are told by comparing objects, not by a text.
WRONG_ENDPOINT = Reason(
    "",
    (),
    "the Cluster's endpoint is not the address of its load balancer",
    (
        "This happens when a cluster is made under a name that was just in use. Create it again under a new name, one that the namespace has not had.",
        "Do not edit the endpoint: its certificates are made for it. If the cluster has run before, give the load balancer its old address back instead.",
    ),
    None,
)
PAUSED_BY_VKS = Reason(
    "",
    (),
    "VKS's add-on manager pauses it at a new version, and has not resumed it",
    (
        "It resumes it once the ClusterBootstrap has the new release's add-ons. See that there is one, and what it says: "
        "kubectl describe -n {namespace} clusterbootstraps {cluster}",
        "Then read the log of tanzu-addons-controller-manager in the svc-tkg namespace. Do not resume the cluster by hand before the add-ons are ready.",
    ),
    None,
)
FIRST_NODE = Reason(
    "",
    (),
    "its first control plane node has not initialised, or cannot be reached through the endpoint",
    (
        f"{ON_THE_NODE}, and read /var/log/cloud-init-output.log. If kubeadm init failed, crictl ps -a and journalctl -u kubelet say why.",
        "If it succeeded, see that the load balancer forwards port 6443 to the VM, that the VM and the Supervisor both reach the endpoint, "
        "and that the cloud provider's pod runs.",
    ),
    None,
)
STAYS_OFF = Reason(
    "",
    (),
    "the VM exists, and stays powered off",
    (
        "Open the VM's power-on task in vCenter. The usual causes are a VM class that is larger than a host or its free capacity, "
        "a volume that does not attach, and, on vSphere 8, missing nameservers.",
        "If there is no such task, read the log of vmware-system-vmop-controller-manager in vmware-system-vmop.",
    ),
    None,
)
SHARED_ADDRESS = Reason(
    "",
    (),
    "several VMs have the same address",
    (
        "On DHCP, clones of an image that kept its /etc/machine-id all get one lease: clear that file in the image, or have DHCP go by MAC address.",
        "With static addresses, see that the workload network's ranges do not overlap. Then have the affected Machines replaced.",
    ),
    None,
)
OLDER_THAN_CONTROL_PLANE = Reason(
    "",
    (),
    "it has an older minor version than the control plane, which kubeadm may refuse to join",
    (
        "Take back the scale-out or other change that made this Machine, let the pool's upgrade finish, and make the change then.",
        f"To confirm it first: {ON_THE_NODE}, and read /var/log/cloud-init-output.log.",
    ),
    None,
)
NO_LEASE = Reason(
    "",
    (),
    "it runs on a DHCP network, and has reported no lease",
    (
        "On the DHCP server, see that the scope has free leases and that requests from this network arrive. Shorten the lease time if old nodes use them up.",
        "If it did get a lease, open its console in vCenter: VMware Tools reports the address.",
    ),
    None,
)
POWERED_OFF = Reason(
    "",
    (),
    "a node's VM is powered off",
    (
        "Find out in vCenter's tasks and events who or what powered it off, and power it on through its VirtualMachine's spec.powerState.",
    ),
    None,
)
