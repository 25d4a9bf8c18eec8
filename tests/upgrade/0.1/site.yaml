# The requests that make the site, in the words of release 0.1 and in the form of sandbox/demo.yaml.

- by: site-admin
  reason: Connect the systems
  changes:
    - {kind: target, name: k8s, type: kubernetes, credentials: k8s.kubeconfig, offer: "worker[1-12]", interval: 5,
       distribution: kubernetes}
    - {kind: target, name: vcs, type: git, url: "$git", branch: integration, username: writer, credentials: password}
    - {kind: target, name: cray, type: hsm, url: "$hsm", offer: all, interval: 5, tapms: k8s, csm: "1.6", vcs: vcs,
       slurm_addresses: 10.253.124.104-10.253.124.199, bos_template: compute-23.7}
    - {kind: target, name: cloud, type: openstack, credentials: clouds.yaml, offer: all, isolation: both, interval: 5}
    - {kind: webhook, name: helpdesk, url: "$webhook", key: helpdesk.key, events: [request.rejected]}
- by: site-admin
  reason: Describe the machines
  changes:
    - {kind: node, name: compute1@k8s, rack: r4, names: {cloud: compute1}}
    - {kind: node, name: compute2@k8s, rack: r4, names: {cloud: compute2}}
    - {kind: node, name: worker10, rack: Süd-1, maintenance: A DIMM reports errors.}
- by: site-admin
  reason: Set up Nova
  changes:
    - {kind: nova-deployment, name: nova, target: cloud, kubernetes: k8s, git: vcs, path: nova/values.yaml}
    - {kind: pci-device, nodes: "compute[1-2]", address: "3f:00.0", vendor: "10de", product: "2330",
       iommu_group: 41, passthrough: true}
    - {kind: pci-alias, name: gpu, devices: ["10de:2330"]}
    - {kind: nova-profile, name: standard, nodes: "compute[1-2]", options: {DEFAULT.reserved_host_memory_mb: "8192"}}
    - {kind: nova-host, name: compute2, cpu_shared_set: 8-15}
    - {kind: nova-scheduler, name: nova, isolate_tenants: true, filters: [PciPassthroughFilter]}
- by: site-admin
  reason: Teams and rules
  changes:
    - {kind: tenant, name: climate, description: Climate modelling, quota: {nodes: 16, gpus: 8},
       members: {climate-lead: owner, climate-dev: member}, groups: {climate-staff: viewer}}
    - {kind: tenant, name: genomics, members: {genomics-lead: owner}}
    - {kind: rule, name: large, approvals: 2, kinds: [pool], tenants: [genomics], at_least: {nodes: 4}}
    - {kind: slurm-profile, name: default, settings: {pxc: {data: {storage: 100Gi}}}}
- by: site-admin
  reason: Keep monitoring on nodes of its own
  changes:
    - {kind: pool, name: infra, target: k8s, nodes: worker1}
    - {kind: node-labels, name: infra, target: k8s, pool: infra, roles: [infra]}
    - {kind: placement, name: infra, pool: infra, components: [monitoring]}

- by: climate-lead
  reason: Production runs, the viewer and its databases
  changes:
    - {kind: pool, tenant: climate, name: hpc, target: cray, nodes: "x3000c0s19b[0-1]n0", namespaces: [slurm, tools]}
    - {kind: slurm-cluster, tenant: climate, name: climate, pool: hpc, settings: {pxc.backup.keep: 7}}
    - {kind: pool, tenant: climate, name: web, target: k8s, nodes: worker2, namespaces: [viewer],
       per_namespace: {viewer: {resource_quota: {pods: 20}}}}
    - {kind: namespace, tenant: climate, name: dev, target: k8s, resource_quota: {requests.cpu: 4}}
    - {kind: pool, tenant: climate, name: vms, target: cloud, nodes: "compute[5-6]"}
    - {kind: project, tenant: climate, target: cloud, cores: 40}
    - {kind: server-group, tenant: climate, name: databases, target: cloud, size: 2}
- by: climate-lead
  reason: Grow the viewer
  changes: [{kind: pool, tenant: climate, name: web, nodes: "worker[2-3]"}]
- by: climate-lead
  reason: A short trial
  changes: [{kind: pool, tenant: climate, name: trial, target: k8s, nodes: worker4, namespaces: [trial]}]
- by: climate-lead
  reason: The trial is over
  changes: [{kind: pool, tenant: climate, name: trial, remove: true}]
- by: genomics-lead
  reason: Assembly jobs
  changes:
    - {kind: pool, tenant: genomics, name: assembly, target: cray, nodes: "x3000c0s20b[0-1]n0", ends: "$day60"}
- by: genomics-lead
  reason: Their workflows
  changes:
    - {kind: pool, tenant: genomics, name: flows, target: k8s, nodes: worker5, namespaces: [flows]}
    - {kind: pool, tenant: genomics, name: sprint, target: k8s, nodes: worker6, namespaces: [sprint]}
- by: genomics-lead
  reason: The spring school
  unfinished: true
  changes: [{kind: pool, tenant: genomics, name: school, target: k8s, nodes: worker7, starts: "$day21", ends: "$day35"}]
- by: genomics-lead
  reason: All the GPUs
  changes: [{kind: pool, tenant: genomics, name: gpu, target: cloud, nodes: "compute[1-2]"}]
  rejected: Please ask again with dates.

- by: climate-lead
  reason: A new colleague
  pending: true
  changes: [{kind: tenant, name: climate, members: {climate-lead: owner, climate-dev: member, climate-guest: viewer}}]
  comments: {approver: For how long?}
- by: climate-lead
  reason: A staging copy
  pending: true
  changes: [{kind: pool, tenant: climate, name: staging, target: k8s, nodes: worker8, namespaces: [staging]}]
- by: genomics-lead
  reason: A larger assembly
  pending: true
  changes: [{kind: pool, tenant: genomics, name: assembly, count: 4}]
