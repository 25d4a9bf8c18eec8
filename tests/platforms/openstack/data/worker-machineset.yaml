apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  creationTimestamp: null
  labels:
    machine.openshift.io/cluster-api-cluster: ostest
  name: ostest-worker-0
  namespace: openshift-machine-api
spec:
  replicas: 3  # one for each rack
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-machineset: ostest-worker-0
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-machineset: ostest-worker-0
    spec:
      providerSpec:
        value:
          apiVersion: machine.openshift.io/v1alpha1
          cloudName: openstack
          flavor: "0400"
          image: ostest-rhcos
          kind: OpenstackProviderSpec
          serverGroupName: ostest-worker
          tags:
          - openshiftClusterID=ostest
