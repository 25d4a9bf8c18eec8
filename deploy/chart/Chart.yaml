apiVersion: v2
name: tenantry
description: Share one fleet of machines between HPC, Kubernetes and OpenStack tenants.
version: 0.2.0
appVersion: 0.2.0
