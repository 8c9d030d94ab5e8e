openapi: 3.0.3
info:
  title: podpack
  description: Finds the cheapest Kubernetes nodes that run a set of pods. Costs are dollars an hour.
security: [{}, {token: []}]
paths:
  /v1/solve:
    post:
      operationId: solve
      summary: Plan the cheapest new nodes for the pods that have none
      requestBody: {$ref: "#/components/requestBodies/Objects"}
      responses: &planned
        "200":
          description: The plan, even if some pods have no place. Its warnings also come in `Warning` headers.
          content:
            application/json:
              schema:
                oneOf: [{$ref: "#/components/schemas/Plan"}, {$ref: "#/components/schemas/ClaimList"}]
        "400": &refused {$ref: "#/components/responses/Refused"}
        "401": *refused
        "408": *refused
        "413": *refused
        "429": &busy {$ref: "#/components/responses/Busy"}
        "500": *refused
  /v1/repack:
    post:
      operationId: repack
      summary: Plan a cheaper cluster, moving running pods too
      requestBody: {$ref: "#/components/requestBodies/Objects"}
      responses: *planned
  /v1/check:
    post:
      operationId: check
      summary: Say what the Change that is among the objects adds to the cost of the others
      description: >-
        A Change is `{apiVersion: podpack.dev/v1, kind: Change, spec: {apply: [...], delete: [...]}}`, with Kubernetes
        objects in either list.
      requestBody: {$ref: "#/components/requestBodies/Objects"}
      responses:
        "200":
          description: The cost, even if it is over `max-increase` or the change strands pods.
          content: {application/json: {schema: {$ref: "#/components/schemas/CostCheck"}}}
        "400": *refused
        "401": *refused
        "408": *refused
        "413": *refused
        "429": *busy
        "500": *refused
  /v1/validate:
    post:
      operationId: validate
      summary: Judge the Plan that is among the objects
      requestBody: {$ref: "#/components/requestBodies/Objects"}
      responses:
        "200":
          description: The verdict, even if the plan is invalid.
          content: {application/json: {schema: {$ref: "#/components/schemas/Verdict"}}}
        "400": *refused
        "401": *refused
        "408": *refused
        "413": *refused
        "429": *busy
        "500": *refused
  /healthz:
    get:
      operationId: health
      summary: Say that the server is up
      security: []
      responses:
        "200": {description: It is., content: {text/plain: {schema: {type: string}}}}
  /metrics:
    get:
      operationId: metrics
      summary: Report metrics to Prometheus
      responses:
        "200": {description: The metrics., content: {application/openmetrics-text: {schema: {type: string}}}}
        "401": *refused
  /openapi.json:
    get:
      operationId: openapi
      summary: Describe the service
      responses:
        "200": {description: This document., content: {application/json: {schema: {type: object}}}}
        "401": *refused
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Required where the server has a token file.}
  requestBodies:
    Objects:
      description: Kubernetes objects, as one object, a list or many documents; gzipped or not.
      required: true
      content:
        application/json: {schema: {type: object}}
        application/yaml: {schema: {type: string}}
  responses:
    Refused:
      description: The request is refused, or failed.
      content: &status {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
    Busy:
      description: The queue is full.
      headers:
        Retry-After: {description: Seconds to wait., schema: {type: integer}}
      content: *status
  schemas:
    Plan:
      type: object
      required: [apiVersion, kind, summary, nodes, placements, unschedulable, warnings]
      properties:
        apiVersion: {type: string, enum: [podpack.dev/v1]}
        kind: {type: string, enum: [Plan]}
        summary: {$ref: "#/components/schemas/Summary"}
        coverage: {$ref: "#/components/schemas/Coverage"}
        currentCoverage: {$ref: "#/components/schemas/Coverage"}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        placements:
          type: array
          description: In an order in which every pod passes the scheduler's filters.
          items:
            type: object
            required: [pod, node]
            properties:
              pod: {type: string}
              node: {type: string}
              from: {type: string, description: The node that a repack moves it off.}
              relaxed: {type: array, items: {type: string}, description: The preferences given up.}
        unschedulable: &unschedulable
          type: array
          items:
            type: object
            required: [pod, reason, message]
            properties: {pod: {type: string}, reason: {type: string}, message: {type: string}}
        removals:
          type: array
          items:
            type: object
            required: [node, reason]
            properties: {node: {type: string}, reason: {type: string}}
        waves:
          type: array
          items:
            type: object
            required: [launch, drain]
            properties:
              launch: {type: array, items: {type: string}}
              drain: {type: array, items: {type: string}}
        stays:
          type: array
          items:
            type: object
            required: [node, reason, message]
            properties: {node: {type: string}, reason: {type: string}, message: {type: string}}
        scale:
          type: array
          items:
            type: object
            required: [kind, name, from, to]
            properties: {kind: {type: string}, name: {type: string}, from: {type: integer}, to: {type: integer}}
        warnings: {$ref: "#/components/schemas/Warnings"}
    Warnings:
      type: array
      description: What a person should know before trusting the result.
      items:
        type: object
        required: [code, message]
        properties:
          code: {type: string, description: "Stable, such as UnknownField. Later releases may add codes."}
          message: {type: string}
    Coverage:
      type: object
      required: [onDemandHourlyCost, coveredHourlyCost, unusedHourly, commitments]
      properties:
        onDemandHourlyCost: {type: number, description: The list price of the on-demand nodes.}
        coveredHourlyCost: {type: number, description: The part of that which commitments cover.}
        unusedHourly: {type: number, description: What is paid for commitments and covers nothing.}
        commitments:
          type: array
          items:
            type: object
            required: [name, hourly, unusedHourly, coveredHourlyCost]
            properties:
              name: {type: string}
              hourly: {type: number}
              unusedHourly: {type: number}
              coveredHourlyCost: {type: number}
              end: {type: string, format: date-time}
              expiresInDays: {type: integer, description: Only if 90 or fewer.}
    Summary:
      type: object
      required: [pods, placed, newNodes, hourlyCost, solveSeconds]
      properties:
        pods: {type: integer}
        placed: {type: integer}
        newNodes: {type: integer}
        hourlyCost: {type: number, description: Of the new nodes.}
        referenceHourlyCost: {type: number, description: Of the new nodes of Karpenter's greedy.}
        referencePlaced: {type: integer, description: The pods that this greedy places.}
        lowerBound: {type: number}
        samePreferencesLowerBound: {type: number, description: For the plans in which each pod keeps what it keeps here.}
        currentHourlyCost: {type: number, description: Of all priced nodes before a repack.}
        resultingHourlyCost: {type: number, description: Of all priced nodes after a repack.}
        resultingReferenceHourlyCost: {type: number, description: The same if that greedy placed every movable pod.}
        resultingLowerBound: {type: number, description: No repack leaves all priced nodes cheaper.}
        hourlyBill: {type: number, description: "With commitments, what is paid after a solve. The bounds are then of the bill."}
        referenceHourlyBill: {type: number, description: The bill with the new nodes of Karpenter's greedy.}
        currentHourlyBill: {type: number, description: The bill before a repack.}
        resultingHourlyBill: {type: number, description: The bill after a repack.}
        resultingReferenceHourlyBill: {type: number, description: The same if that greedy placed every movable pod.}
        savingByCause:
          type: object
          description: Where a repack's saving comes from. The parts add up to the whole.
          properties:
            idleRoom: {type: number}
            cheaperTypes: {type: number}
            architecture: {type: number}
            spot: {type: number}
            commitments: {type: number}
            pendingPods: {type: number}
        tradeOffs:
          type: array
          items:
            type: object
            required: [moves, hourlySaving]
            properties: {moves: {type: integer}, hourlySaving: {type: number}}
        defaultCatalog: {type: string, description: "The embedded catalog and its date, if no other was given."}
        lostZone:
          type: object
          description: What `lose-zone` took away.
          required: [zone, nodes, pods, hourlyCost, plannedFirst]
          properties:
            zone: {type: string}
            nodes: {type: integer}
            pods: {type: integer}
            hourlyCost: {type: number}
            plannedFirst: {type: boolean, description: "The input had no nodes, so those of a first plan stood in."}
        solveSeconds: {type: number}
    Node:
      type: object
      required: [name, nodePool, instanceType, zone, capacityType, price, labels, alternatives]
      properties:
        name: {type: string}
        nodePool: {type: string}
        instanceType: {type: string}
        zone: {type: string}
        capacityType: {type: string}
        price: {type: number}
        reservationId: {type: string}
        subnet: {type: string}
        labels: {type: object, additionalProperties: {type: string}}
        alternatives: {type: array, items: {type: string}}
    ClaimList:
      type: object
      required: [apiVersion, kind, items, plan, slots, warnings]
      properties:
        apiVersion: {type: string, enum: [v1]}
        kind: {type: string, enum: [List]}
        items: {type: array, items: {type: object}, description: "NodeClaims, in the order of the plan's nodes."}
        plan: {$ref: "#/components/schemas/Plan"}
        slots:
          type: object
          description: For each existing node that gets pods, the value of its podpack.dev/slots annotation.
          additionalProperties: {type: string}
        warnings: {$ref: "#/components/schemas/Warnings"}
    CostCheck:
      type: object
      required: [apiVersion, kind, summary, workloads, nodes, unschedulable, warnings]
      properties:
        apiVersion: {type: string, enum: [podpack.dev/v1]}
        kind: {type: string, enum: [CostCheck]}
        summary:
          type: object
          required: [hourlyCostBefore, hourlyCostAfter, hourlyCostChange, newNodes, newNodesHourlyCost, overMaxIncrease]
          properties:
            hourlyCostBefore: {type: number}
            hourlyCostAfter: {type: number}
            hourlyCostChange: {type: number, description: "The price of the room taken, less that of the room freed."}
            newNodes: {type: integer, description: The nodes that must be launched now.}
            newNodesHourlyCost: {type: number}
            maxIncrease: {type: number, description: Dollars a month.}
            overMaxIncrease: {type: boolean}
            defaultCatalog: {type: string}
        workloads:
          type: array
          items:
            type: object
            required: [name, kind, podsBefore, podsAfter, hourlyCostChange]
            properties:
              name: {type: string}
              kind: {type: string}
              podsBefore: {type: integer}
              podsAfter: {type: integer}
              hourlyCostChange: {type: number}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        unschedulable: *unschedulable
        warnings: {$ref: "#/components/schemas/Warnings"}
    Verdict:
      type: object
      required: [apiVersion, kind, valid, violations, unplaced, preferencesGivenUp, hourlyCost, warnings]
      properties:
        apiVersion: {type: string, enum: [podpack.dev/v1]}
        kind: {type: string, enum: [Verdict]}
        valid: {type: boolean}
        violations:
          type: array
          items:
            type: object
            required: [rule, message]
            properties: {rule: {type: string}, message: {type: string}}
        unplaced: {type: integer}
        preferencesGivenUp: {type: integer}
        hourlyCost: {type: number}
        hourlyBill: {type: number, description: "With commitments, the bill once the plan is carried out."}
        warnings: {$ref: "#/components/schemas/Warnings"}
    Status:
      type: object
      required: [apiVersion, kind, status, code, reason, message]
      properties:
        apiVersion: {type: string, enum: [v1]}
        kind: {type: string, enum: [Status]}
        metadata: {type: object}
        status: {type: string, enum: [Failure]}
        code: {type: integer}
        reason: {type: string}
        message: {type: string}
        details: {type: object, properties: {retryAfterSeconds: {type: integer}}}
