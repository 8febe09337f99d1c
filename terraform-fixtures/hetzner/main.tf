# A Swarm on Hetzner Cloud that swarmctl can work on. See README.md.
terraform {
  required_providers {
    hcloud = { source = "hetznercloud/hcloud", version = "~> 1.68" }
  }
}

variable "operator_keys" {
  description = "Names of the project's SSH keys that may log in as root."
  type        = list(string)
}

variable "ssh_sources" {
  description = "The CIDR ranges that may reach SSH."
  type        = list(string)
}

variable "volume_plugin" {
  description = "The volume plugin's image, with a tag for the servers' architecture."
  type        = string
}

variable "volume_token" {
  description = "The API token with which the plugin manages volumes."
  type        = string
  sensitive   = true
}

variable "join_token" {
  description = "Set by swarmctl. When empty, a new server neither joins a swarm nor starts one."
  type        = string
  default     = ""
  sensitive   = true
}

variable "join_address" {
  description = "Set by swarmctl: a manager's private IP:2377."
  type        = string
  default     = ""
}

# Reads HCLOUD_TOKEN.
provider "hcloud" {}

module "swarm" {
  source = "./swarm"

  name          = "swarm"
  location      = "fsn1"
  network_zone  = "eu-central"
  server_type   = "cx23"
  manager_count = 3
  worker_count  = 2
  # Changing this replaces every server at once, which destroys the swarm.
  rotation = "1"
  # Open to everyone, on every node.
  public_tcp_ports = [80, 443]

  operator_keys = var.operator_keys
  ssh_sources   = var.ssh_sources
  volume_plugin = var.volume_plugin
  volume_token  = var.volume_token
  join_token    = var.join_token
  join_address  = var.join_address
}

output "manager_host_keys" {
  value = module.swarm.manager_host_keys
}

output "worker_host_keys" {
  value = module.swarm.worker_host_keys
}
