variable "project" {
  description = "The id of the Google Cloud project."
  type        = string
}

variable "region" {
  type = string
}

variable "service" {
  description = "The Cloud Run service's name. Locum finds the staging service, source bucket, build account and secrets by it."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{2,20}[a-z0-9]$", var.service))
    error_message = "Use 4 to 22 lower-case letters, digits and hyphens, starting with a letter."
  }
}

variable "ci" {
  description = "Who may release: one branch of one repository, named by its numeric id, since a name can pass to somebody else. Give `issuer` for a forge of your own."
  type = object({
    forge         = string
    repository_id = number
    branch        = optional(string, "main")
    issuer        = optional(string)
  })

  validation {
    condition     = contains(["gitlab", "github"], var.ci.forge)
    error_message = "The forge is \"gitlab\" or \"github\"."
  }
}

variable "secrets" {
  description = "The mandate's release.secrets. Each is made empty; add its value yourself, so that it stays out of the state."
  type        = set(string)
  default     = []
}

variable "cloud_sql" {
  description = "Connection names (project:region:instance) of this project's databases that production uses."
  type        = list(string)
  default     = []
}

variable "budget" {
  description = "A monthly amount in the billing account's currency. Google warns the account's administrators; it stops nothing."
  type        = object({ billing_account = string, amount = number })
}

variable "first_image" {
  description = "What the services run until the first release. It must listen on port 8080."
  type        = string
  default     = "nginxinc/nginx-unprivileged:stable-alpine"
}
