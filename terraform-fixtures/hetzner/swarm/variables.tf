variable "name" {
  description = "Names the network, the firewall and the placement group."
  type        = string
}

variable "location" { type = string }

variable "network_zone" {
  description = "The zone that holds the location."
  type        = string
}

variable "server_type" { type = string }

variable "image" {
  description = "Debian 13 or later: the first boot installs its packages."
  type        = string
  default     = "debian-13"
}

variable "subnet" {
  description = "The private network. Keep it outside 10.0.0.0/8, where Swarm puts its overlays."
  type        = string
  default     = "192.168.100.0/24"
}

variable "public_tcp_ports" {
  description = "Ports that are open to everyone, on every node."
  type        = set(number)
  default     = [80, 443]
  validation {
    condition     = alltrue([for port in var.public_tcp_ports : !contains([2377, 7946], port)])
    error_message = "2377 and 7946 are Swarm's own ports, and must stay private."
  }
}

variable "operator_keys" {
  type = list(string)
  validation {
    condition     = length(var.operator_keys) > 0
    error_message = "Name at least one key from `hcloud ssh-key list`, or nobody can log in."
  }
}

variable "ssh_sources" { type = list(string) }
variable "volume_plugin" { type = string }
variable "volume_token" {
  type      = string
  sensitive = true
}
variable "join_token" {
  type      = string
  sensitive = true
}
variable "join_address" { type = string }
