apiVersion: v2
name: nova-options
description: Writes the nova.conf of each override into a ConfigMap, under the selector that chooses it.
version: 0.1.0
