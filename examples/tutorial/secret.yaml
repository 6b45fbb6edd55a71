# This password is made up. Keep real ones out of Git.
apiVersion: v1
kind: Secret
metadata:
  name: shop-database
stringData:
  password: only-for-the-tutorial
