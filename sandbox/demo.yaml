# The demo's requests, in order. Each is approved and goes live, unless it is `pending`, `rejected`
# or, with steps left open, `unfinished`.
# `needs` names the back ends without which it is left out. $dayN is midnight in N days.

- by: admin
  reason: Connect the Cray system
  changes:
    - {kind: target, name: cray, type: hsm, url: "$hsm", offer: all}
    - {kind: target, name: vcs, type: git, url: "$git"}
- by: admin
  reason: Connect the Kubernetes cluster
  needs: [kubeconfig]
  changes:
    - {kind: target, name: k8s, type: kubernetes, credentials: $kubeconfig, offer: "worker[1-24]"}
    - {kind: target, name: cray, tapms: k8s, csm: "1.6", vcs: vcs, slurm_addresses: 10.253.124.104-10.253.124.199,
       bos_template: compute-23.7, bos_login_template: uan-23.7}
- by: admin
  reason: Connect the cloud
  needs: [clouds]
  changes: [{kind: target, name: cloud, type: openstack, credentials: $clouds, offer: all, isolation: both}]
- by: admin
  reason: Nova's compute hosts are Nodes of the cluster too.
  needs: [kubeconfig, clouds]
  changes:
    - {kind: node, name: compute1@k8s, rack: r4, names: {cloud: compute1}}
    - {kind: node, name: compute2@k8s, rack: r4, names: {cloud: compute2}}
    - {kind: node, name: compute3@k8s, rack: r4, names: {cloud: compute3}}
    - {kind: node, name: compute4@k8s, rack: r5, names: {cloud: compute4}}
    - {kind: node, name: compute5@k8s, rack: r5, names: {cloud: compute5}}
    - {kind: node, name: compute6@k8s, rack: r5, names: {cloud: compute6}}
- by: admin
  reason: Pass the H100s through, and leave each host 8 GiB of its own.
  needs: [kubeconfig, clouds]
  changes:
    - {kind: nova-deployment, name: nova, target: cloud, kubernetes: k8s, git: vcs, path: nova/values.yaml}
    - {kind: pci-device, nodes: "compute[1-2]", address: "3f:00.0", vendor: "10de", product: "2330",
       iommu_group: 41, passthrough: true}
    - {kind: pci-device, nodes: "compute[1-2]", address: "56:00.0", vendor: "10de", product: "2330",
       iommu_group: 57, passthrough: true}
    - {kind: pci-alias, name: gpu, devices: ["10de:2330"]}
    - {kind: nova-profile, name: standard, nodes: "compute[1-6]", options: {DEFAULT.reserved_host_memory_mb: "8192"}}

- by: climate-lead
  reason: We are moving the regional climate model here from our own cluster.
  changes:
    - {kind: tenant, name: climate, description: Climate modelling, quota: {nodes: 64, gpus: 16},
       members: {climate-lead: owner, climate-dev: member, climate-viewer: viewer}}
- by: genomics-lead
  reason: A home for the sequencing pipelines.
  changes: [{kind: tenant, name: genomics, description: Genome sequencing, quota: {nodes: 40, gpus: 8}}]
- by: imaging-lead
  reason: Training and serving models for the imaging group.
  changes: [{kind: tenant, name: imaging, description: Medical imaging, quota: {nodes: 24, gpus: 64}}]

- by: admin
  reason: Short trials need not wait for the committee.
  changes: [{kind: rule, name: short-trials, kinds: [pool], approvals: 0, at_most: {nodes: 2, days: 14}}]
- by: admin
  reason: Keep ingress and monitoring on nodes of their own.
  needs: [kubeconfig]
  changes:
    - {kind: pool, name: infra, target: k8s, nodes: "worker[16-18]"}
    - {kind: node-labels, name: infra, target: k8s, pool: infra, roles: [infra]}

- by: climate-lead
  reason: Production runs of the ensemble.
  changes: [{kind: pool, tenant: climate, name: hpc, target: cray, nodes: "x1000c0s[0-7]b[0-1]n[0-1],x3000c0s19b0n0"}]
- by: climate-lead
  reason: Our own Slurm, so that we can set our own priorities.
  needs: [kubeconfig]
  changes: [{kind: slurm-cluster, tenant: climate, name: climate, pool: hpc}]
- by: genomics-lead
  reason: Assembly jobs for this quarter's samples.
  changes:
    - {kind: pool, tenant: genomics, name: assembly, target: cray, count: 16, login_count: 1, placement: pack, ends: "$day45"}
- by: genomics-lead
  reason: A Slurm cluster for the assembly pool.
  needs: [kubeconfig]
  unfinished: true
  changes: [{kind: slurm-cluster, tenant: genomics, name: genomics, pool: assembly}]
- by: genomics-lead
  reason: Trying a new workflow engine.
  needs: [kubeconfig]
  changes: [{kind: pool, tenant: genomics, name: trial, target: k8s, count: 2, namespaces: [workflows], ends: "$day5"}]
- by: imaging-lead
  reason: Notebooks for the spring school.
  needs: [kubeconfig]
  unfinished: true
  changes:
    - {kind: pool, tenant: imaging, name: school, target: k8s, count: 6, namespaces: [notebooks],
       starts: "$day21", ends: "$day35"}
- by: climate-lead
  reason: The forecast viewer and its staging copy.
  needs: [kubeconfig]
  changes: [{kind: pool, tenant: climate, name: web, target: k8s, count: 3, namespaces: [viewer, staging]}]
- by: imaging-lead
  reason: Serving the segmentation model.
  needs: [kubeconfig]
  changes:
    - {kind: pool, tenant: imaging, name: serving, target: k8s, count: 3, needs: {gpus: 4}, namespaces: [inference]}
- by: genomics-lead
  reason: Virtual machines for the lab's databases, kept on different hosts.
  needs: [clouds]
  changes:
    - {kind: pool, tenant: genomics, name: vms, target: cloud, nodes: "compute[4-6]"}
    - {kind: server-group, tenant: genomics, name: databases, target: cloud, policy: anti-affinity, size: 3}

- by: imaging-lead
  reason: Training runs, whenever we have one.
  changes: [{kind: pool, tenant: imaging, name: training, target: cray, count: 12, needs: {gpus: 4}}]
  rejected: We can't give away most of the GPU nodes for good. Please ask again with dates.

- by: imaging-lead
  reason: A training run before the paper's deadline.
  pending: true
  changes:
    - {kind: pool, tenant: imaging, name: training, target: cray, count: 8, needs: {gpus: 4},
       starts: "$day7", ends: "$day28"}
  comments:
    approver: Would four nodes for twice as long do?
    imaging-lead: The model doesn't fit in 16 GPUs, sorry.
- by: climate-lead
  reason: GPU virtual machines for a downscaling experiment.
  needs: [kubeconfig, clouds]
  pending: true
  changes: [{kind: pool, tenant: climate, name: gpu, target: cloud, count: 2, needs: {gpus: 2}, ends: "$day90"}]
- by: climate-lead
  reason: The viewer is slow when a storm is forecast.
  needs: [kubeconfig]
  pending: true
  changes: [{kind: pool, tenant: climate, name: web, count: 5}]
- by: genomics-lead
  reason: A second sequencer arrives next month.
  pending: true
  changes: [{kind: tenant, name: genomics, quota: {nodes: 60}}]
