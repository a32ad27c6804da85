package v1alpha1

import (
	"encoding/json"
	"strings"
)

// Quantity is an amount such as 2, 100m or 1.5Gi.
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:Pattern=`^[0-9]{1,18}(\.[0-9]{1,9})?([KMGTPE]i|[mkMGTPE])?$`
type Quantity string

// UnmarshalJSON accepts a number too. The schema of resource.Quantity lets in text
// that cannot be decoded, and one such object would break every list of its kind.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	if strings.HasPrefix(string(data), `"`) {
		return json.Unmarshal(data, (*string)(q))
	}
	var number json.Number
	err := json.Unmarshal(data, &number)
	*q = Quantity(number)
	return err
}

// Resources are the compute resources of a container, by name.
type Resources struct {
	// Requests are what the scheduler sets aside.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Requests map[string]Quantity `json:"requests,omitempty"`

	// Limits are what the container cannot exceed.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Limits map[string]Quantity `json:"limits,omitempty"`
}
