apiVersion: example.com/v1
kind: Note
metadata:
  name: greeting
spec:
  text: hello
