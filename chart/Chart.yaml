apiVersion: v2
name: lotse
description: A Kubernetes cloud controller for Hetzner Cloud and Robot servers, built on Temporal
type: application
version: 0.3.0
appVersion: 0.3.0
