# Manifests as they are written for Crossplane's AWS provider, in its namespaced form. They need the AWS plugin, and a
# ClusterProviderConfig or a ProviderConfig named default. docs/reference/crossplane.md says what is accepted.
apiVersion: ec2.aws.m.upbound.io/v1beta1
kind: VPC
metadata: {name: shop}
spec:
  forProvider: {region: eu-west-1, cidrBlock: 10.20.0.0/16}
---
apiVersion: ec2.aws.m.upbound.io/v1beta1
kind: Subnet
metadata:
  name: shop-a
  labels: {tier: data}
spec:
  forProvider:
    region: eu-west-1
    availabilityZone: eu-west-1a
    cidrBlock: 10.20.1.0/24
    vpcIdRef: {name: shop}
---
apiVersion: ec2.aws.m.upbound.io/v1beta1
kind: Subnet
metadata:
  name: shop-b
  labels: {tier: data}
spec:
  forProvider:
    region: eu-west-1
    availabilityZone: eu-west-1b
    cidrBlock: 10.20.2.0/24
    vpcIdRef: {name: shop}
---
apiVersion: rds.aws.m.upbound.io/v1beta1
kind: SubnetGroup
metadata: {name: shop}
spec:
  forProvider:
    region: eu-west-1
    subnetIdSelector:
      matchLabels: {tier: data}
---
apiVersion: rds.aws.m.upbound.io/v1beta1
kind: Instance
metadata: {name: orders}
spec:
  forProvider:
    region: eu-west-1
    identifier: shop-orders
    engine: postgres
    instanceClass: db.t3.micro
    allocatedStorage: 20
    dbSubnetGroupNameRef: {name: shop}
    username: shop
    autoGeneratePassword: true
    passwordSecretRef: {name: orders-password, key: password}
    skipFinalSnapshot: true
  writeConnectionSecretToRef: {name: orders}
---
apiVersion: dynamodb.aws.m.upbound.io/v1beta1
kind: Table
metadata:
  name: carts
spec:
  forProvider:
    region: eu-west-1
    hashKey: id
    attribute: [{name: id, type: S}]
  # An autoscaler may change these later.
  initProvider: {readCapacity: 5, writeCapacity: 5}
