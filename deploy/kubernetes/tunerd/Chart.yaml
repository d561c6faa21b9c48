apiVersion: v2
name: tunerd
description: An autotuning service for compute kernels, as front nodes and pools of GPU nodes
type: application
version: 0.1.0
appVersion: 0.1.0
# For the sleep before a front node stops.
kubeVersion: ">=1.30.0-0"
