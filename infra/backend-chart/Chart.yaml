apiVersion: v2
name: fleetmend-backend
description: fleetmend's back end in one pod, with its data on a volume
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.24.0-0"
