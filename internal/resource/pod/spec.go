// Package pod defines the types of a Pod, which the state service, the workloads provider and the node agent
// share. Its fields are a subset of Kubernetes', under the same names.
package pod

// The apiVersion and kinds of Pods and Nodes.
const (
	APIVersion = "v1"
	Kind       = "Pod"
	NodeKind   = "Node"
)

const (
	// NodeLabel is kept equal to a Pod's spec.nodeName, so that an agent can watch its own.
	NodeLabel = "setpoint.dev/node"
	// HostnameLabel is on every Node, and holds its name.
	HostnameLabel = "kubernetes.io/hostname"
)

// The values of Spec.RestartPolicy.
const (
	Always    = "Always"
	OnFailure = "OnFailure"
	Never     = "Never"
)

// The values of Container.ImagePullPolicy, besides the default.
const (
	PullAlways = "Always"
	PullNever  = "Never"
)

// Spec is a Pod's spec. In one that is stored, the defaults have been filled in.
type Spec struct {
	Containers                    []Container       `json:"containers" setpoint:"required" minItems:"1" maxItems:"16" description:"What to run. An edit restarts the containers that it changes."`
	NodeName                      string            `json:"nodeName,omitempty" pattern:"^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$" description:"The Node that runs the Pod. The scheduler chooses one if this is left out. Once set, it cannot change."`
	NodeSelector                  map[string]string `json:"nodeSelector,omitempty" description:"Labels that the scheduler's choice of Node must have."`
	RestartPolicy                 string            `json:"restartPolicy,omitempty" enum:"Always,OnFailure,Never" default:"Always" description:"When a container that has ended is started again."`
	TerminationGracePeriodSeconds *int32            `json:"terminationGracePeriodSeconds,omitempty" minimum:"0" default:"30" description:"How long a container has between SIGTERM and SIGKILL."`
	Volumes                       []Volume          `json:"volumes,omitempty" maxItems:"16" description:"Folders on the node. A process runs in the first that is a claim, and finds each in $SETPOINT_VOLUME_NAME."`
	HostNetwork                   *bool             `json:"hostNetwork,omitempty" description:"Can only be true, since every container uses the node's own network."`
}

// Container is one process, or one container of a Docker engine.
type Container struct {
	Name            string        `json:"name" setpoint:"required" pattern:"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"`
	Image           string        `json:"image,omitempty" description:"An image for the node's Docker engine. Without one, command runs as a process on the node."`
	Command         []string      `json:"command,omitempty" description:"The program and its first arguments. No shell reads them. $(NAME) stands for a variable of env."`
	Args            []string      `json:"args,omitempty" description:"Further arguments."`
	WorkingDir      string        `json:"workingDir,omitempty" description:"An absolute path. By default a process runs in its Pod's first volume, or else in a folder that goes with the Pod."`
	Env             []EnvVar      `json:"env,omitempty" description:"Its environment. It inherits none of the agent's."`
	EnvFrom         []EnvSource   `json:"envFrom,omitempty" description:"Secrets and ConfigMaps whose keys all become variables. Those of env win."`
	Ports           []Port        `json:"ports,omitempty" description:"The ports that it listens on, for people. Every container uses the node's own network."`
	ReadinessProbe  *Probe        `json:"readinessProbe,omitempty" description:"Says when it is ready. Without one, it is ready once it has run for a moment."`
	VolumeMounts    []VolumeMount `json:"volumeMounts,omitempty" description:"Where an image sees the Pod's volumes."`
	Resources       Resources     `json:"resources,omitzero" description:"The CPU and memory that it needs and may use."`
	ImagePullPolicy string        `json:"imagePullPolicy,omitempty" enum:"Always,IfNotPresent,Never" description:"When the image is pulled: before each start, never, or, unless given, if the engine lacks it."`
}

// EnvVar is one variable.
type EnvVar struct {
	Name      string     `json:"name" setpoint:"required" pattern:"^[A-Za-z_][A-Za-z0-9_.-]*$"`
	Value     string     `json:"value,omitempty"`
	ValueFrom *EnvOrigin `json:"valueFrom,omitempty"`
}

// EnvOrigin says where a variable's value comes from.
type EnvOrigin struct {
	SecretKeyRef    *KeyRef   `json:"secretKeyRef,omitempty" description:"A value of a Secret in this namespace, read each time the container starts."`
	FieldRef        *FieldRef `json:"fieldRef,omitempty" description:"A field of the Pod."`
	ConfigMapKeyRef *KeyRef   `json:"configMapKeyRef,omitempty" description:"A value of a ConfigMap in this namespace, read each time the container starts."`
}

// KeyRef names one value of a Secret or a ConfigMap.
type KeyRef struct {
	Name     string `json:"name" setpoint:"required"`
	Key      string `json:"key" setpoint:"required"`
	Optional bool   `json:"optional,omitempty" description:"Start without it if it is not there."`
}

// FieldRef names a field of the Pod.
type FieldRef struct {
	FieldPath string `json:"fieldPath" setpoint:"required" enum:"metadata.name,metadata.namespace,metadata.uid,spec.nodeName"`
}

// EnvSource is a whole Secret or ConfigMap as variables.
type EnvSource struct {
	Prefix       string     `json:"prefix,omitempty" description:"Goes before each key."`
	SecretRef    *SourceRef `json:"secretRef,omitempty"`
	ConfigMapRef *SourceRef `json:"configMapRef,omitempty"`
}

// SourceRef names a Secret or a ConfigMap.
type SourceRef struct {
	Name     string `json:"name" setpoint:"required"`
	Optional bool   `json:"optional,omitempty" description:"Start without it if it is not there."`
}

// Port is a port that a container listens on.
type Port struct {
	Name          string `json:"name,omitempty" description:"A name by which a probe can give the port."`
	ContainerPort int32  `json:"containerPort" setpoint:"required" minimum:"1" maximum:"65535"`
	Protocol      string `json:"protocol,omitempty" enum:"TCP,UDP"`
	HostPort      int32  `json:"hostPort,omitempty" description:"Can only be the same as containerPort."`
}

// Probe asks a container whether it is ready, in exactly one of three ways.
type Probe struct {
	Exec                *ExecProbe `json:"exec,omitempty" description:"Passes if a command, run where the container runs, exits with 0."`
	HTTPGet             *HTTPProbe `json:"httpGet,omitempty" description:"Passes if a GET on the node's loopback answers with 200 to 399."`
	TCPSocket           *TCPProbe  `json:"tcpSocket,omitempty" description:"Passes if a port on the node's loopback takes a connection."`
	InitialDelaySeconds int32      `json:"initialDelaySeconds,omitempty" minimum:"0"`
	PeriodSeconds       int32      `json:"periodSeconds,omitempty" minimum:"1" default:"10" description:"The time between probes. A container that has just started is asked more often."`
	TimeoutSeconds      int32      `json:"timeoutSeconds,omitempty" minimum:"1" default:"1"`
	SuccessThreshold    int32      `json:"successThreshold,omitempty" minimum:"1" default:"1" description:"How many must pass in a row to make it ready."`
	FailureThreshold    int32      `json:"failureThreshold,omitempty" minimum:"1" default:"3" description:"How many must fail in a row to make it unready."`
}

// ExecProbe runs a command.
type ExecProbe struct {
	Command []string `json:"command" setpoint:"required" minItems:"1"`
}

// HTTPProbe makes a request.
type HTTPProbe struct {
	Path string `json:"path,omitempty" pattern:"^/"`
	Port any    `json:"port" setpoint:"required" description:"A number, or the name of one of the container's ports."`
}

// TCPProbe makes a connection.
type TCPProbe struct {
	Port any `json:"port" setpoint:"required" description:"A number, or the name of one of the container's ports."`
}

// NodeSpec is a Node's spec.
type NodeSpec struct {
	Unschedulable bool `json:"unschedulable,omitempty" description:"The scheduler puts no more Pods here. Those that are here stay."`
}
