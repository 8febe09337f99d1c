# The lab: Swarm hosts as containers. See docs/contributing/lab.md.
terraform {
  required_providers {
    docker = { source = "kreuzwerker/docker" }
  }
}

variable "docker_host" {
  description = "The engine that hosts the lab."
  type        = string
}

variable "lab" {
  description = "What sets this lab apart from others on the engine; swarm/main.tf has the fields."
  type        = map(string)
}

variable "rotation" {
  description = "Changing this replaces every key, and so every server, at once."
  type        = string
  default     = "1"
}

variable "manager_count" {
  type    = number
  default = 3
}

variable "worker_count" {
  type    = number
  default = 2
}

variable "join_token" {
  description = "When set, a new server joins as a worker on its first boot."
  type        = string
  default     = ""
  sensitive   = true
}

variable "join_address" {
  description = "A manager's IP:2377."
  type        = string
  default     = ""
}

variable "fault" {
  description = "What goes wrong with new servers: plugin-disabled, wrong-host-key or creation-fails."
  type        = string
  default     = ""
}

variable "second_subnet" {
  description = "When set, every server has a second interface in this subnet."
  type        = string
  default     = ""
}

provider "docker" {
  host = var.docker_host
}

module "swarm" {
  source       = "./swarm"
  lab          = var.lab
  rotation     = var.rotation
  join_token   = var.join_token
  join_address = var.join_address
  fault        = var.fault

  manager_count = var.manager_count
  worker_count  = var.worker_count
  second_subnet = var.second_subnet
}

output "manager_host_keys" {
  value = module.swarm.manager_host_keys
}

output "worker_host_keys" {
  value = module.swarm.worker_host_keys
}
