# A second layout, which shares no names with the lab's: three managers and a jump host.
terraform {
  required_providers {
    docker = { source = "kreuzwerker/docker" }
  }
}

variable "site" {
  type = object({ prefix = string, cidr = string, template = string, admin_key = string })
}

variable "swarm_worker_token" {
  type      = string
  default   = ""
  sensitive = true
}

variable "swarm_manager_addr" {
  type    = string
  default = ""
}

module "grove" {
  source = "../modules/trees"
  site   = var.site
  trees  = { ash = 31, birch = 32, cedar = 33 }
  enrol  = { token = var.swarm_worker_token, via = var.swarm_manager_addr }
}

output "ssh_pins" {
  value     = join("", module.grove.pins)
  sensitive = true
}
