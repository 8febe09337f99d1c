# One SSH host key for each server. A server module links to this file instead of calling it
# as a module, which keeps the addresses directly under `module.swarm`.

variable "manager_count" {
  type    = number
  default = 3
}

variable "worker_count" {
  type    = number
  default = 2
}

variable "rotation" {
  description = "Changing this replaces every key, and so every server, at once."
  type        = string
}

resource "random_id" "manager_host_key_nonce" {
  count       = var.manager_count
  byte_length = 4
  keepers     = { rotation = var.rotation }
}

resource "tls_private_key" "host_key_manager" {
  count     = var.manager_count
  algorithm = "ED25519"
  lifecycle { replace_triggered_by = [random_id.manager_host_key_nonce[count.index]] }
}

resource "random_id" "worker_host_key_nonce" {
  count       = var.worker_count
  byte_length = 4
  keepers     = { rotation = var.rotation }
}

resource "tls_private_key" "host_key_worker" {
  count     = var.worker_count
  algorithm = "ED25519"
  lifecycle { replace_triggered_by = [random_id.worker_host_key_nonce[count.index]] }
}
